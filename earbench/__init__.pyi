# The public names. Editors and type checkers read this file, and __init__.py loads each name on first use.

from . import metrics as metrics
from .analysis.analyze import analyze as analyze
from .errors import EarbenchError as EarbenchError
from .evaluation.inversion.invert import invert as invert
from .evaluation.metrics import Metric as Metric
from .evaluation.scoring.ready_metric import metric as metric
from .evaluation.scoring.score import score as score
from .listening.calibration.calibrate import calibrate as calibrate
from .listening.calibration.calibrate import check_rig as check_rig
from .listening.calibration.calibrate import list_rigs as list_rigs
from .listening.calibration.calibrate import walk_rig as walk_rig
from .stimuli.audio_files import read_audio as read_audio
from .stimuli.audio_files import write_audio as write_audio
from .stimuli.audiogram import Audiogram as Audiogram
from .stimuli.audiogram import Hearing as Hearing
from .stimuli.audiogram_input import read_hearing as read_hearing
from .stimuli.process import process as process
from .stimuli.processors.base import Processor as Processor
from .stimuli.ready_processor import processor as processor
from .stimuli.signal import Signal as Signal
from .study.definition.checking import check as check
from .study.definition.demo import demo as demo
from .study.definition.scene_files import scenes as scenes
from .study.definition.templates import init as init
from .study.doctor.checkup import doctor as doctor
from .study.listeners.amendments import amend as amend
from .study.listeners.enrolment import enrol as enrol
from .study.listeners.enrolment import enrol_table as enrol_table
from .study.listeners.running import run as run
from .study.listeners.simulation import simulate as simulate
from .study.listeners.status import status as status
from .study.listeners.withdrawal import withdraw as withdraw
from .study.manikin.recording import manikin as manikin
from .study.power.estimation import power as power
from .study.remote.serving import serve as serve
from .study.reporting.exporting import export as export
from .study.reporting.exporting import results as results
from .study.reporting.gathering import report as report
from .study.reporting.rendering import render as render
from .study.scoring.evaluation import evaluate as evaluate
from .study.scoring.measuring import measure as measure
from .training.train import train as train
from .training.train_aid import train_aid as train_aid

__version__: str
