"""STOI (Taal et al. 2011) and ESTOI (Jensen and Taal 2016), and the third-octave bands that MBSTOI shares."""
