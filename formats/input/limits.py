"""How much a file may ask of the machine. docs/formats.md states each of these."""

MIB = 2**20

UNPACKED_BYTES = 2048 * MIB
UNPACKED_RATIO = 200
"""Chat packs to a tenth or so. An archive may always unpack to `UNPACKED_FLOOR`, whatever its own size."""
UNPACKED_FLOOR = 64 * MIB
ARCHIVE_DEPTH = 2
ARCHIVE_FILES = 200_000

JSON_DEPTH = 100
JSON_RECORD_CHARACTERS = 16 * MIB
JSON_RECORD_CONTAINERS = 400_000
RECORD_CHARACTERS = MIB
UNREADABLE_RECORDS = 100_000
