from .decoder import response_function as response_function
from .decoder import tracking as tracking
from .envelopes import speech_envelope as speech_envelope
from .formats.opening import read_markers as read_markers
from .pupil_cleaning import CleanPupil as CleanPupil
from .pupil_cleaning import clean_pupil as clean_pupil
from .pupil_trials import Dilation as Dilation
from .pupil_trials import pupil_dilation as pupil_dilation
