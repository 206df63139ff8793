//! Buffers the recent bytes of a pipe, so that several threads can read it by offset like a file.

use std::collections::VecDeque;
use std::io::{self, Read};
use std::sync::{Arc, Mutex};

use super::read_until_full;
use crate::archive::lock_ignoring_poison;

/// Large enough to need few locks per megabyte, and small enough to stay in the CPU cache.
const BLOCK_SIZE: usize = 256 << 10;

pub struct PipeBuffer {
    /// Locked separately from `blocks`, so that a blocking read of the pipe does not delay readers of buffered data.
    pipe: Mutex<Box<dyn Read + Send>>,
    blocks: Mutex<BlockQueue>,
}

#[derive(Default)]
struct BlockQueue {
    /// The block index of `buffered[0]`. All blocks except the last of the pipe are full.
    first_index: u64,
    buffered: VecDeque<Arc<Vec<u8>>>,
    free_blocks: Vec<Vec<u8>>,
    released_offset: u64,
    end_status: Option<Result<(), String>>,
}

enum BlockLookup {
    Found(Arc<Vec<u8>>),
    Pending,
    Unavailable,
}

impl PipeBuffer {
    /// Creates a buffer that starts at the block containing `offset`. `open` receives the start offset of that block.
    pub fn new<R: Read + Send + 'static>(offset: u64, open: impl FnOnce(u64) -> R) -> Self {
        let first_index = offset / BLOCK_SIZE as u64;
        let released_offset = first_index * BLOCK_SIZE as u64;
        let blocks = Mutex::new(BlockQueue { first_index, released_offset, ..BlockQueue::default() });
        Self { pipe: Mutex::new(Box::new(open(released_offset))), blocks }
    }

    pub fn read_at(&self, offset: u64, output: &mut [u8]) -> io::Result<usize> {
        let count = read_until_full(output, |filled_len, rest| {
            let position = offset + filled_len as u64;
            let block = self.get_block(position / BLOCK_SIZE as u64);
            block
                .as_ref()
                .and_then(|block| block.get((position % BLOCK_SIZE as u64) as usize..))
                .unwrap_or_default()
                .read(rest)
        })?;
        if count > 0 || output.is_empty() {
            return Ok(count);
        }
        // An error is reported only after the bytes before it have been read.
        let blocks = lock_ignoring_poison(&self.blocks);
        match &blocks.end_status {
            _ if offset < blocks.released_offset => Err(io::Error::other("a pipe cannot be read twice")),
            Some(Err(message)) => Err(io::Error::other(message.clone())),
            _ => Ok(0),
        }
    }

    pub fn release_bytes_before(&self, offset: u64) {
        let mut blocks = lock_ignoring_poison(&self.blocks);
        blocks.released_offset = blocks.released_offset.max(offset);
        blocks.recycle_blocks();
    }

    pub fn get_released_offset(&self) -> u64 {
        lock_ignoring_poison(&self.blocks).released_offset
    }

    fn get_block(&self, block_index: u64) -> Option<Arc<Vec<u8>>> {
        let mut pipe = None;
        loop {
            let lookup = lock_ignoring_poison(&self.blocks).find_block(block_index);
            match (lookup, &mut pipe) {
                (BlockLookup::Found(block), _) => return Some(block),
                (BlockLookup::Unavailable, _) => return None,
                // Retry while holding the pipe lock: another thread may have been reading this block.
                (BlockLookup::Pending, None) => pipe = Some(lock_ignoring_poison(&self.pipe)),
                (BlockLookup::Pending, Some(pipe)) => self.read_block(pipe),
            }
        }
    }

    fn read_block(&self, pipe: &mut Box<dyn Read + Send>) {
        let free_blocks = lock_ignoring_poison(&self.blocks).free_blocks.pop();
        let mut block = free_blocks.unwrap_or_else(|| vec![0; BLOCK_SIZE]);
        let mut len = 0;
        let result = read_until_full(&mut block, |_, rest| pipe.read(rest).inspect(|count| len += count));
        block.truncate(len);
        let mut blocks = lock_ignoring_poison(&self.blocks);
        if len < BLOCK_SIZE {
            blocks.end_status = Some(result.map(drop).map_err(|error| error.to_string()));
        }
        blocks.buffered.push_back(Arc::new(block));
        blocks.recycle_blocks();
    }
}

impl BlockQueue {
    fn find_block(&self, block_index: u64) -> BlockLookup {
        match block_index.checked_sub(self.first_index).map(|index| self.buffered.get(index as usize)) {
            Some(Some(block)) => BlockLookup::Found(block.clone()),
            Some(None) if self.end_status.is_none() => BlockLookup::Pending,
            _ => BlockLookup::Unavailable,
        }
    }

    fn recycle_blocks(&mut self) {
        while self.first_index < self.released_offset / BLOCK_SIZE as u64
            && let Some(block) = self.buffered.pop_front()
        {
            self.first_index += 1;
            self.free_blocks.extend(Arc::into_inner(block).filter(|block| block.len() == BLOCK_SIZE));
        }
    }
}
