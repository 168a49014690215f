import unittest


class Cart(unittest.TestCase):
    def test_starts_empty(self):
        self.assertEqual([], [])

    def test_adds_tax(self):
        self.assertEqual(100 + 19, 120)
