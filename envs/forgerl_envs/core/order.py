"""The order in which seeds visit a data set's rows, or a repository's tasks."""

from forgerl_envs.keyed import Key

_ROUNDS = 6


def position(seed: int, size: int, key: Key) -> int:
    """Each run of `size` seeds from a multiple of `size` is an epoch: it visits every position.

    The shuffle is a Feistel network, so one position is found without making the whole order.
    """
    epoch, index = divmod(seed, size)
    key = key.fold("epoch", epoch)
    half = ((size - 1).bit_length() + 1) // 2
    while True:
        left, right = divmod(index, 2**half)
        for turn in range(_ROUNDS):
            left, right = right, left ^ key.fold(turn, right).below(2**half)
        index = (left << half) | right
        if index < size:
            return int(index)
