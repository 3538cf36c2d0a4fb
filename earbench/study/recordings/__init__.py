"""EEG and pupil recordings of a study: attached to the stored trials, simulated, tabulated and reported."""
