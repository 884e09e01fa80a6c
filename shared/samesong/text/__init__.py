"""Title and lyrics matching: an index that shortlists, and similarities that judge a pair."""
