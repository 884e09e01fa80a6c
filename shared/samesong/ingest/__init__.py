"""Brings files, folders and manifests into a catalog."""
