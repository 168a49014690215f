"""What all downloads share."""

from typing import IO

import requests

TIMEOUT_S = 30
CHUNK_BYTES = 2**20
IN_MEMORY_BYTES = 8 * 2**20  # a larger download goes to a temporary file


def copy_up_to(reply: requests.Response, file: IO[bytes], limit: int) -> bool:
    """Returns whether it was cut. Bytes are counted as they arrive, since a length header may be absent or false."""
    cut = False
    for chunk in reply.iter_content(CHUNK_BYTES):
        room = limit - file.tell()
        file.write(chunk[:room])
        if len(chunk) > room:
            cut = True
            break
    file.seek(0)
    return cut
