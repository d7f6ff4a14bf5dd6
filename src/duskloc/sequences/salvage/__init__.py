"""Finds the messages in a bag's file without its index, which a power cut leaves unwritten or wrong.

Each format has a function `scan` that goes through the file once and passes over whatever is damaged.
"""
