"""The two simpler spaces with which the paper compares its blocks. The operators are the same."""

from dataclasses import replace

from numpy.random import Generator

from bonsma_hpc.spaces.block_genome import Block
from bonsma_hpc.spaces.blocks import THINNEST, BlockSpace


class LayerSpace(BlockSpace):
    """Layer stacking: a block is one bare convolution."""

    needs = BlockSpace.needs - {"merge"}
    _smallest_block = Block(1, (THINNEST,), 0, "linear", False, None, None)

    def _holds(self, block: Block) -> bool:
        return block == replace(self._smallest_block, convs=block.convs[:1], pool=block.pool)

    def _new_block(self, rng: Generator) -> Block:
        return self._block(1, 1, rng)

    def _block(self, width: int, depth: int, rng: Generator) -> Block:
        return replace(self._smallest_block, convs=(self._conv(1, rng),), pool=self._pool(rng))


class ResnetSpace(BlockSpace):
    """ResNet blocks: one branch of three convolutions, added to its shortcut."""

    _smallest_block = Block(1, (THINNEST,) * 3, 1, "linear", False, "add", None)

    def _holds(self, block: Block) -> bool:
        return block.is_papers and (block.width, len(block.convs), block.merge) == (1, 3, "add")

    def _new_block(self, rng: Generator) -> Block:
        return self._block(1, 3, rng)

    def _block(self, width: int, depth: int, rng: Generator) -> Block:
        return replace(super()._block(width, depth, rng), merge="add")
