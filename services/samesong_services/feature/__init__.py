"""Turns queued changes into catalog rows and descriptors."""
