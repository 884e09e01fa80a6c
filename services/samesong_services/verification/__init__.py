"""The front door: answers queries, and links each new track to its covers."""
