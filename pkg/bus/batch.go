package bus

import (
	"bytes"
	"iter"
	"runtime"
	"slices"
	"sync"
)

// Under load, frames that are ready for one subject at the same moment share a message: a JSON-RPC
// batch with one frame on each line. NATS's cost is for each message, whatever its size.
const (
	// batchFrom is the number of calls in flight below which frames are sent one by one.
	batchFrom = 8
	// These keep a batch within half of NATS's largest message.
	maxBatchFrames  = 32
	maxBatchedBytes = 16 << 10
)

var frameSeparator = []byte(",\n")

// batchable reports whether a frame with this value may share a message. One with a line break
// may not, so that a batch can be split without reading its JSON.
func batchable(value []byte) bool {
	return len(value) <= maxBatchedBytes && bytes.IndexByte(value, '\n') < 0
}

// encodeFrames returns one item's frame, or a batch of several.
func encodeFrames[T any](items []T, key string, content func(T) (id uint64, value []byte)) []byte {
	if len(items) == 1 {
		id, value := content(items[0])
		return encodeFrame(id, key, value)
	}
	size := 0
	for _, item := range items {
		_, value := content(item)
		size += frameOverhead + len(value)
	}
	batch := append(make([]byte, 0, size), '[')
	for _, item := range items {
		id, value := content(item)
		batch = append(appendFrame(batch, id, key, value), frameSeparator...)
	}
	return append(bytes.TrimSuffix(batch, frameSeparator), ']')
}

// frames yields a message's frames. Those of a batch are copies, so that a slow call does not hold the rest.
func frames(message []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		batch, isBatch := bytes.CutPrefix(message, []byte("["))
		if !isBatch {
			yield(message)
			return
		}
		for line := range bytes.Lines(batch) {
			line = bytes.TrimSuffix(bytes.TrimSuffix(line, frameSeparator), []byte("]"))
			if !yield(bytes.Clone(line)) {
				return
			}
		}
	}
}

// A gatherer makes batches without a timer: the first goroutine to add an item lets the others
// that can run do so, and then sends what they have added.
type gatherer[T any] struct {
	send func(batch []T)

	mu      sync.Mutex
	waiting map[string][]T // nil while nobody gathers
}

// add sends item with others of the same key. It may return just before that is done.
func (g *gatherer[T]) add(key string, item T) {
	g.mu.Lock()
	first := g.waiting == nil
	if first {
		g.waiting = map[string][]T{}
	}
	g.waiting[key] = append(g.waiting[key], item)
	g.mu.Unlock()
	if first {
		runtime.Gosched()
		g.flush()
	}
}

func (g *gatherer[T]) flush() {
	g.mu.Lock()
	gathered := g.waiting
	g.waiting = nil
	g.mu.Unlock()
	for _, items := range gathered {
		for batch := range slices.Chunk(items, maxBatchFrames) {
			g.send(batch)
		}
	}
}
