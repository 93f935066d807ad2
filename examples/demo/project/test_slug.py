import unittest

from slug import slug


class SlugTest(unittest.TestCase):
    def test_spaces_become_hyphens(self):
        self.assertEqual(slug("Hello World"), "hello-world")

    def test_punctuation_is_dropped(self):
        self.assertEqual(slug("Hello, World!"), "hello-world")

    def test_accents_are_dropped(self):
        self.assertEqual(slug("Crème Brûlée"), "creme-brulee")
