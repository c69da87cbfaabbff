"""The language of shape programs: three shapes and two operations in postfix order, on a canvas of 64 by 64."""

import itertools

import numpy as np

SIZE = 64
OPERATIONS = ("union", "intersection", "difference")
_FLIPS = np.array([0, 0, 2**64 - 1], dtype=np.uint64)
_Y, _X = np.mgrid[:SIZE, :SIZE]


def _shape(kind: str, x: int, y: int, r: int) -> np.ndarray | None:
    """`None` if it does not fit the canvas."""
    across = {"circle": r, "square": 0.706 * r, "triangle": 0.866 * r}[kind]
    up, down = (r, r / 2) if kind == "triangle" else (across, across)
    left, right, top, bottom = int(x - across), int(x + across), int(y - up), int(y + down)
    if min(left, top) < 0 or max(right, bottom) > SIZE - 1:
        return None
    if kind == "circle":
        return (_X - x) ** 2 + (_Y - y) ** 2 <= r**2
    box = (left <= _X) & (right >= _X) & (top <= _Y) & (bottom >= _Y)
    depth = (_Y - top) / (bottom - top)
    return box if kind == "square" else box & (x + (left - x) * depth <= _X) & (x + (right - x) * depth >= _X)


def _combine(operations: np.ndarray, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """A union is `a | b`; an intersection is `a & b`, and a difference `a & ~b`."""
    joined = a & (b ^ _FLIPS[operations, None])
    joined[operations == 0] = (a | b)[operations == 0]
    return joined


class Shapes:
    length = 5

    def __init__(self) -> None:
        centres, sizes = range(8, 57, 8), range(8, 33, 4)
        every = itertools.product(("circle", "square", "triangle"), centres, centres, sizes)
        shapes = {f"{k}({x},{y},{r})": image for k, x, y, r in every if (image := _shape(k, x, y, r)) is not None}
        self.tokens, self.num_shapes = [*shapes, *OPERATIONS], len(shapes)
        self.pictures = images = np.stack([*shapes.values(), *np.zeros((len(OPERATIONS), SIZE, SIZE), dtype=bool)])
        self._rows = np.packbits(images.reshape(len(images), -1), axis=1).view(np.uint64)  # a word for each row

    def draw(self, programs: np.ndarray) -> np.ndarray:
        """The valid forms are `a b op c op` and `a b c op op`."""
        operations = programs - self.num_shapes
        form = (operations >= 0) @ 2 ** np.arange(self.length)
        rows = np.zeros((len(programs), SIZE), dtype=np.uint64)
        if (early := form == 0b10100).any():
            (a, b, _, c, _), (*_, inner, _, outer) = self._rows[programs[early].T], operations[early].T
            rows[early] = _combine(outer, _combine(inner, a, b), c)
        if (late := form == 0b11000).any():
            (a, b, c, _, _), (*_, inner, outer) = self._rows[programs[late].T], operations[late].T
            rows[late] = _combine(outer, a, _combine(inner, b, c))
        return np.unpackbits(rows.view(np.uint8), axis=1).view(bool).reshape(-1, SIZE, SIZE)

    def examples(self, count: int, seed: int) -> list[dict]:
        """Distinct images of random valid programs, of 120 pixels or more, in which each shape shows."""
        rng, found = np.random.default_rng(seed), {}
        while len(found) < count:
            shapes, (inner, outer) = rng.integers(self.num_shapes, size=3), rng.integers(3, size=2) + self.num_shapes
            program = np.array([*np.insert(shapes, rng.integers(2, 4), inner), outer])
            image = self.draw(program[None])[0]
            if image.sum() >= 120 and self._needs_each(shapes, image):
                found[image.tobytes()] = {"image": image, "program": [self.tokens[token] for token in program]}
        return list(found.values())[:count]

    def _needs_each(self, shapes: np.ndarray, image: np.ndarray) -> bool:
        """No two of the shapes, under any operation, give the image to within a twentieth."""
        a, b, operations = np.array([(*pair, op) for pair in itertools.product(shapes, repeat=2) for op in range(3)]).T
        wrong = _combine(operations, self._rows[a], self._rows[b]) ^ np.packbits(image).view(np.uint64)
        return bool(np.bitwise_count(wrong).sum(1).min() > image.sum() / 20)


language = Shapes()
