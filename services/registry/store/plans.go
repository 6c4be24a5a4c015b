package store

import "context"

// TxPlanned is Tx for queries whose best plan depends on their arguments, or on how large a table is by now.
func (s *Store) TxPlanned(ctx context.Context, fn func(tx *Store) error) error {
	return s.Tx(ctx, func(tx *Store) error {
		if err := tx.PlanForArguments(ctx); err != nil {
			return err
		}
		return fn(tx)
	})
}

// largeLoad is the number of rows below which a scan costs no more than a lookup.
const largeLoad = 500

// Growth tells a large load when to call RefreshStatistics. Plans that PostgreSQL cached while
// the tables were small scan them for each row, which makes the load quadratic.
type Growth struct{ measured int }

// Doubled reports whether the load, at so many rows, is large and has doubled since it last was.
func (g *Growth) Doubled(rows int) bool {
	if rows < max(largeLoad, 2*g.measured) {
		return false
	}
	g.measured = rows
	return true
}
