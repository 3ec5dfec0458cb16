import unittest

from depot.stock import LoggedShelf


def test_count(shelf):
    assert shelf.count("nail") == 12


def test_count_unknown(shelf):
    assert shelf.count("rope") == 0


def test_put_more(shelf):
    shelf.put("glue", 3)
    assert shelf.counts["glue"] == 5


def test_put_new(shelf):
    shelf.put("rope", 4)
    assert shelf.counts["rope"] == 4


def test_take_some(shelf):
    assert shelf.take("nail", 11) == 11
    assert shelf.counts["nail"] == 1


def test_take_too_many(shelf):
    assert shelf.take("glue", 7) == 2
    assert "glue" not in shelf.counts


def test_scarce(shelf):
    assert shelf.scarce(12) == ["glue", "saw"]


def test_scarce_at_the_limit(shelf):
    assert shelf.scarce(2) == ["saw"]


def test_worth(shelf):
    assert shelf.worth({"nail": 10, "glue": 300, "saw": 1500}) == 2208


def test_worth_of_free_goods(shelf):
    assert shelf.worth({"nail": 0, "glue": 0, "saw": 7}) == 7


class LoggedShelfTest(unittest.TestCase):
    def setUp(self):
        self.shelf = LoggedShelf()

    def test_one_delivery(self):
        self.shelf.put("nail", 5)
        self.assertEqual((self.shelf.log(), self.shelf.counts), ([("nail", 5)], {"nail": 5}))

    def test_two_deliveries(self):
        self.shelf.put("saw", 1)
        self.shelf.put("saw", 2)
        self.assertEqual(self.shelf.log(), [("saw", 1), ("saw", 2)])
        self.assertEqual(self.shelf.counts, {"saw": 3})
