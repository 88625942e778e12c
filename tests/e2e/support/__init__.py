"""Servers and clients for the end-to-end tests. Every connection goes to loopback."""

from pathlib import Path

ROOT = Path(__file__).parents[3]
LOOPBACK = "127.0.0.1"
HOST = "www.example.test"
ALIAS = "example.test"
SITE = f"https://{HOST}"
