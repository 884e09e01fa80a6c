"""What changes from a song to its cover: the study in section 4 of Da-TACOS (Yesiler et al., 2019)."""
