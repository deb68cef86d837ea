"""Decisions about tasks and attempts. Pure: times and events go in, decisions come out."""
