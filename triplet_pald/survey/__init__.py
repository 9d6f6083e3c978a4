"""Asking people: the participant's way through a survey, and its supply of questions."""
