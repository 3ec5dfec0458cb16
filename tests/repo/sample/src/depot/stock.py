"""What is on the shelves."""

from depot.prices import bulk_price


class Shelf:
    def __init__(self):
        self.counts = {}

    def count(self, item):
        """How many of the item there are, which is 0 for an unknown one."""
        return self.counts.get(item, 0)

    def put(self, item, quantity):
        """Add this many of the item to those already there."""
        self.counts[item] = self.count(item) + quantity

    def take(self, item, quantity):
        """Remove up to this many, and return how many were taken. A sold-out item is forgotten."""
        taken = min(quantity, self.count(item))
        left = self.count(item) - taken
        if left > 0:
            self.counts[item] = left
        else:
            self.counts.pop(item, None)
        return taken

    def scarce(self, limit):
        """The sorted names of the items of which there are fewer than the limit."""
        return sorted(item for item, count in self.counts.items() if count < limit)

    def worth(self, prices):
        """The bulk price of all the stock, given each item's price."""
        return sum(bulk_price(prices[item], count) for item, count in self.counts.items())


class LoggedShelf(Shelf):
    def __init__(self):
        super().__init__()
        self.__log = []

    def put(self, item, quantity):
        """Add the items as a shelf does, and note the pair (item, quantity) in the log."""
        super().put(item, quantity)
        self.__log.append((item, quantity))

    def log(self):
        return list(self.__log)

    def forget(self):
        self.__log.clear()
