"""The feature set of Da-TACOS (Yesiler et al., 2019), and its files."""
