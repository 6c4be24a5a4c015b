package notes

import (
	"context"
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/google/uuid"
	"github.com/hashicorp/golang-lru/v2/simplelru"

	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/limit"
	"queqiao/pkg/toolset/search"
	"queqiao/services/registry/resource"
	"queqiao/services/registry/store"
	"queqiao/services/registry/store/db"
)

// maxCacheBytes holds a few full notebooks, or some thousands of a family's size.
const maxCacheBytes = 256 << 20

// A cache holds the notebooks that were last used, decrypted and indexed.
type cache struct {
	store *store.Store
	// loading keeps each tenant to one core.
	loading limit.Queue

	mu    sync.Mutex // guards the fields below, and each notebook's counted
	books *simplelru.LRU[string, *notebook]
	bytes int
}

// A notebook is a copy of one endpoint's or group's notes.
type notebook struct {
	counted int // its part of the cache's bytes

	mu    sync.RWMutex // guards the fields below; held for writing while they catch up with the database
	stamp string
	notes []*v1.Note // by position in the index; nil once deleted
	place map[uuid.UUID]int
	index *search.Texts
	bytes int
}

// read calls use with the notebooks, each at least as new as its row. Rows must be in order of id.
// The notes may be kept afterwards, but not changed.
func (c *cache) read(ctx context.Context, rows []db.Notebook, use func([]*notebook)) error {
	books, err := c.load(ctx, rows)
	if err != nil {
		return err
	}
	for _, book := range books {
		book.mu.RLock()
		defer book.mu.RUnlock()
	}
	use(books)
	return nil
}

// load holds no notebook while it waits for its turn, so callers in a queue keep none in memory that the cache has dropped.
func (c *cache) load(ctx context.Context, rows []db.Notebook) ([]*notebook, error) {
	if slices.ContainsFunc(rows, func(row db.Notebook) bool { return !c.get(row.ID).matches(row) }) {
		done, err := c.loading.Wait(ctx, rows[0].TenantID, 1)
		if err != nil {
			return nil, err
		}
		defer done()
	}
	books := make([]*notebook, len(rows))
	for i, row := range rows {
		books[i] = c.get(row.ID)
		if err := c.refresh(ctx, books[i], row); err != nil {
			return nil, err
		}
	}
	return books, nil
}

func (c *cache) get(id string) *notebook {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.books == nil {
		c.books, _ = simplelru.NewLRU(math.MaxInt, func(_ string, book *notebook) { c.bytes -= book.counted }) // the size is valid
	}
	book, ok := c.books.Get(id)
	if !ok {
		book = &notebook{}
		c.books.Add(id, book)
	}
	return book
}

func (b *notebook) matches(row db.Notebook) bool {
	b.mu.RLock()
	defer b.mu.RUnlock()
	return b.stamp == row.Stamp
}

func (c *cache) refresh(ctx context.Context, book *notebook, row db.Notebook) error {
	if book.matches(row) {
		return nil
	}
	book.mu.Lock()
	defer book.mu.Unlock()
	if err := book.catchUp(ctx, c.store, row.ID); err != nil {
		return err
	}
	book.stamp = row.Stamp
	c.count(row.ID, book, book.bytes+book.index.Bytes())
	return nil
}

// count notes a notebook's new size, and drops the longest unused until all fit.
func (c *cache) count(id string, book *notebook, bytes int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if held, _ := c.books.Peek(id); held == book {
		c.bytes, book.counted = c.bytes+bytes-book.counted, bytes
	}
	for c.bytes > maxCacheBytes {
		c.books.RemoveOldest()
	}
}

// catchUp decrypts and indexes only the notes that are new. If it fails, the notebook is as it was.
func (b *notebook) catchUp(ctx context.Context, st *store.Store, id string) error {
	stored, err := st.NoteIDs(ctx, id)
	if err != nil {
		return fmt.Errorf("list notes: %w", err)
	}
	kept := make([]bool, len(b.notes))
	var missing []string
	for noteID := range slices.Chunk(stored, len(uuid.UUID{})) {
		if at, ok := b.place[uuid.UUID(noteID)]; ok {
			kept[at] = true
		} else {
			missing = append(missing, uuid.UUID(noteID).String())
		}
	}
	rows, err := st.SealedNotes(ctx, missing)
	if err != nil {
		return fmt.Errorf("load notes: %w", err)
	}
	added := make([]*v1.Note, len(rows))
	for i, row := range rows {
		if added[i], err = resource.Open[v1.Note](st.Box, row.ID, row.SealedNote); err != nil {
			return err
		}
	}

	for at, note := range b.notes {
		if note != nil && !kept[at] {
			delete(b.place, uuid.MustParse(note.GetId()))
			b.notes[at] = nil
		}
	}
	// Deleted notes stay in the index until they outnumber the others.
	if b.index == nil || len(b.notes) > 2*len(b.place) {
		added = append(b.all(), added...)
		b.notes, b.place, b.index, b.bytes = nil, map[uuid.UUID]int{}, &search.Texts{}, rowBytes
	}
	for _, note := range added {
		b.place[uuid.MustParse(note.GetId())] = len(b.notes)
		b.notes, b.bytes = append(b.notes, note), b.bytes+rowBytes+len(note.GetText())
		b.index.Add(note.GetText())
	}
	return nil
}

// all returns a new slice of the notes.
func (b *notebook) all() []*v1.Note {
	return slices.DeleteFunc(slices.Clone(b.notes), func(note *v1.Note) bool { return note == nil })
}

// best returns up to limit of the notes that keep accepts and that match a query, best first.
func best(books []*notebook, query string, limit int, keep func(*v1.Note) bool) (found []*v1.Note) {
	indexes := make([]*search.Texts, len(books))
	for i, book := range books {
		indexes[i] = book.index
	}
	hits := search.SearchTexts(indexes, query, limit, func(hit search.Hit) bool {
		note := books[hit.Index].notes[hit.Text]
		return note != nil && keep(note)
	})
	for _, hit := range hits {
		found = append(found, books[hit.Index].notes[hit.Text])
	}
	return found
}
