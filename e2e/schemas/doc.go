// Package schemas holds the schemas that voice agents are offered, and the arguments that servers are sent,
// against readers that others wrote.
package schemas
