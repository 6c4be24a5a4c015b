package ticket

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	v1 "queqiao/pkg/gen/queqiao/v1"
)

const (
	// chunkBytes keeps the reading of one part from fetching a whole long result.
	chunkBytes = 32 << 10
	// chunksAtOnce lets a toolrunner far from NATS store the longest text within storeTimeout.
	chunksAtOnce = 8
)

// A head says what a ticket stands for. Content lies in chunks beside it.
type head struct {
	// RunningUntil is set while the call runs.
	RunningUntil time.Time `json:",omitzero"`
	Cause        *v1.Cause `json:",omitempty"`
	History      History   `json:",omitzero"`
	// IsText tells text that is read in parts from an MCP result.
	IsText bool
	Failed bool `json:",omitzero"` // goes with IsText
	Size   int
	// Writer keeps apart the chunks of two processes that store one reply at once.
	Writer string
}

// A record is the entries of one ticket.
type record struct {
	owner Owner
	key   string
	seal  cipher.AEAD
}

func newRecord(owner Owner, id string) record {
	secret := digest("seal", owner.EndpointID, id)
	// Neither step fails with a key of this size.
	block, _ := aes.NewCipher(secret[:])
	seal, _ := cipher.NewGCMWithRandomNonce(block)
	return record{owner, keyOf("ticket", owner.EndpointID, id), seal}
}

func digest(parts ...string) [sha256.Size]byte { return sha256.Sum256(fmt.Appendf(nil, "%q", parts)) }

func keyOf(kind string, parts ...string) string {
	sum := digest(parts...)
	return kind + "." + hex.EncodeToString(sum[:16])
}

func (r record) chunkKey(h head, index int) string {
	return fmt.Sprintf("%s.%s.%d", r.key, h.Writer, index)
}

// head returns revision 0 if there is none.
func (r record) head(ctx context.Context, bucket jetstream.KeyValue) (h head, revision uint64, err error) {
	entry, err := get(ctx, bucket, r.key)
	if entry == nil {
		return h, 0, err
	}
	plain, err := r.seal.Open(nil, nil, entry.Value(), []byte(r.key))
	if err != nil {
		return h, 0, fmt.Errorf("decrypt a ticket: %w", err)
	}
	err = json.Unmarshal(plain, &h)
	return h, entry.Revision(), err
}

// writeChunks stores content, and returns h describing it.
func (r record) writeChunks(ctx context.Context, bucket jetstream.KeyValue, h head, content []byte) (head, error) {
	h.Size, h.Writer = len(content), rand.Text()[:8]
	g, ctx := errgroup.WithContext(ctx)
	g.SetLimit(chunksAtOnce)
	for start := 0; start < len(content); start += chunkBytes {
		key, chunk := r.chunkKey(h, start/chunkBytes), content[start:min(start+chunkBytes, len(content))]
		g.Go(func() error {
			if err := ctx.Err(); err != nil {
				return err
			}
			_, err := bucket.Put(ctx, key, r.seal.Seal(nil, nil, chunk, []byte(key)))
			return err
		})
	}
	if err := g.Wait(); err != nil {
		return h, fmt.Errorf("store a chunk: %w", err)
	}
	return h, nil
}

// writeHead replaces the head at revision, where 0 means that there is none.
func (r record) writeHead(ctx context.Context, bucket jetstream.KeyValue, h head, revision uint64) error {
	plain, err := json.Marshal(h)
	if err == nil {
		_, err = bucket.Update(ctx, r.key, r.seal.Seal(nil, nil, plain, []byte(r.key)), revision)
	}
	return err
}

// read returns the content from start to end, which lie within it.
func (r record) read(ctx context.Context, bucket jetstream.KeyValue, h head, start, end int) ([]byte, error) {
	first := start / chunkBytes
	var content []byte
	for index := first; index*chunkBytes < end; index++ {
		key := r.chunkKey(h, index)
		entry, err := get(ctx, bucket, key)
		if err != nil {
			return nil, fmt.Errorf("read a chunk: %w", err)
		}
		if entry == nil {
			return nil, Unknown.New()
		}
		if content, err = r.seal.Open(content, nil, entry.Value(), []byte(key)); err != nil {
			return nil, fmt.Errorf("decrypt a chunk: %w", err)
		}
	}
	return content[start-first*chunkBytes : end-first*chunkBytes], nil
}
