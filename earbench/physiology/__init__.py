"""EEG and pupil recordings in, values for each trial out.

`earbench.attach` does all of this for a study. These functions do its steps on arrays and single files.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
