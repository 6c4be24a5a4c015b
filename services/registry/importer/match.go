package importer

import "slices"

// A key is what an entry and its row are recognised by.
type key struct {
	name string
	// source is equal for the same agent, or the same server, under any name. It is empty if there is no telling.
	source string
}

// A candidate is a stored endpoint or server.
type candidate[Row any] struct {
	key
	row     Row
	trashed bool
	// reserved is set if an unusable entry has its name. It is then not taken for a renamed one, nor removed.
	reserved bool
	claimed  bool // by an entry
}

// left reports whether the row is in use although no entry stands for it.
func (c *candidate[Row]) left() bool { return !c.trashed && !c.reserved && !c.claimed }

// match returns each entry's row, or nil. It goes by name and then by source, so that what is renamed keeps
// its id and all that refers to it. Rows in use come before those in the trash, and no row is given twice.
// Without rename, a row in use goes only to an entry of its name.
func match[Row any](entries []key, rows []*candidate[Row], rename bool) []*candidate[Row] {
	matches := make([]*candidate[Row], len(entries))
	for _, trashed := range []bool{false, true} {
		for _, part := range []func(key) key{
			func(k key) key { return k }, // names made through the API may repeat
			func(k key) key { return key{name: k.name} },
			func(k key) key { return key{source: k.source} },
		} {
			free := map[key][]*candidate[Row]{}
			for _, c := range rows {
				if k := part(c.key); !c.claimed && c.trashed == trashed && (k.name != "" || k.source != "" && !c.reserved && (rename || trashed)) {
					free[k] = append(free[k], c)
				}
			}
			for i, entry := range entries {
				if k := part(entry); matches[i] == nil && len(free[k]) > 0 {
					matches[i], free[k] = free[k][0], free[k][1:]
					matches[i].claimed = true
				}
			}
		}
	}
	return matches
}

// ownFirst puts first the rows that a load may change, so that an entry prefers one to a namesake that it may not.
func ownFirst[Row any](rows []*candidate[Row], own func(Row) bool) {
	rank := func(c *candidate[Row]) int {
		if own(c.row) {
			return 0
		}
		return 1
	}
	slices.SortStableFunc(rows, func(a, b *candidate[Row]) int { return rank(a) - rank(b) })
}

// byName returns a function that finds the row which match would give to an entry that has only a name, or nil.
// It fails if two that are the load's own have the name.
func byName[Row any](rows []*candidate[Row], own func(*candidate[Row]) bool) func(name string) (*candidate[Row], error) {
	first, shared := map[string]*candidate[Row]{}, map[string]bool{}
	for _, c := range rows {
		if earlier := first[c.name]; earlier == nil || earlier.trashed && !c.trashed {
			first[c.name] = c
		} else if !c.trashed && own(c) {
			shared[c.name] = true
		}
	}
	return func(name string) (*candidate[Row], error) {
		if shared[name] {
			return nil, sharedName.New(name)
		}
		return first[name], nil
	}
}
