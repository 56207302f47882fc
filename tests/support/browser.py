"""Headless Chromium."""

from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from support import program


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium"))
