"""The live page's markup, styles and scripts."""

from pathlib import Path

ASSETS = Path(__file__).parent
