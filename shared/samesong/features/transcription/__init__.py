"""Lyrics from audio, with Whisper. Needs the `transcribe` extra."""
