"""The bytes of a user's file as text."""

import logging

# It complains of an empty file, for which we have a message of our own.
logging.getLogger("bs4.dammit").addHandler(logging.NullHandler())


def decoded(data: bytes) -> str:
    """Read UTF-8, UTF-16 with a byte order mark, or Windows' Western code page."""
    from bs4.dammit import UnicodeDammit  # slow to import, and most builds read no such file

    return UnicodeDammit(data, user_encodings=["utf-8", "cp1252"]).unicode_markup or ""
