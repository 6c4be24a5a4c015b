package outlet

import "sync"

// A counter bounds what each of many holders has. Only its limit needs setting.
type counter struct {
	limit int

	mu     sync.Mutex
	counts map[string]int
}

// add reports false, and changes nothing, if holder would pass the limit. A negative n gives back.
func (c *counter) add(holder string, n int) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch total := c.counts[holder] + n; {
	case total > c.limit:
		return false
	case total == 0:
		delete(c.counts, holder)
	case c.counts == nil:
		c.counts = map[string]int{holder: total}
	default:
		c.counts[holder] = total
	}
	return true
}
