package importer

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
func match[Row any](entries []key, rows []*candidate[Row]) []*candidate[Row] {
	matches := make([]*candidate[Row], len(entries))
	for _, trashed := range []bool{false, true} {
		for _, part := range []func(key) key{
			func(k key) key { return k }, // names made through the API may repeat
			func(k key) key { return key{name: k.name} },
			func(k key) key { return key{source: k.source} },
		} {
			free := map[key][]*candidate[Row]{}
			for _, c := range rows {
				if k := part(c.key); !c.claimed && c.trashed == trashed && (k.name != "" || k.source != "" && !c.reserved) {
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
