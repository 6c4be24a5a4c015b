package bus

import (
	"strconv"
	"strings"
)

// Every subject that Queqiao names is made here. Replies to NATS requests go to inboxes.
//
//	qq.call.<pool>.<tenant>.<server>     caller → work queue
//	qq.reply.<caller>.result             runner → caller: the reply
//	qq.reply.<caller>.<signal>           runner → caller: permit, return, parked, large, lost; and its own echo
//	qq.reply.<gateway>.echo              gateway → a silent gateway, to hear from NATS whether that is connected
//	qq.reply.<caller>.aside              runner → caller: a notice or a question for the call's client
//	qq.reply.<caller>.part.<call>        runner → caller: a part of a large result
//	qq.runner.<pool>.<id>.part.<…>       caller → runner: which part of it to send
//	qq.runner.<pool>.<id>.answer         caller → runner: the client's answer
//	qq.runner.<pool>.<id>.<signal>       caller → runner: grant, cancel, park, check
//	qq.runner.<pool>.all.left            api → a pool's runners: a client has ended its session
//	qq.runner.<pool>.any.conversation    gateway → one runner: an endpoint may soon call these servers
//	qq.peer.<pool>.all                   runner → its pool's runners: a heartbeat, or who has a session?
//	qq.peer.<pool>.<id>.bid              runner → runner: the answer
//	qq.peer.<pool>.<id>.call             runner → runner: calls whose session it has
//	qq.peer.<pool>.<id>.discover         runner → runner: such a discovery job
//	qq.peer.<pool>.<id>.conversation     runner → runner: such a conversation
//	qq.alive.<pool>                      runner → all callers
//	qq.discover.<pool>                   registry → one runner
//	qq.event.<topic>                     any role → registry
//	qq.nodes                             registry → all roles
//	qq.running                           registry → all callers: which of a tenant's calls have not ended
//	qq.usage.<process>                   caller → all callers: how many calls each tenant has made
//	qq.finished.<ticket>                 any role → whoever waits: the ticket's result is stored
//	qq.outlet.<replica>                  api → one api replica, or "all"
//	qq.dialin.<server>.who               runner → each of a dial-in server's sockets, which describes itself
//	qq.dialin.<server>.socket.<socket>   runner → one socket: a request, or a signal about one
//	qq.dialin.<server>.socket.<request>  runner → the same replica: which part of a large result to send
//	qq.dialin.<server>.changed           api → all runners: sockets or their tools have changed
//	qq.dialin.<server>.progress          api → all runners: the progress of a call
const (
	callPrefix     = "qq.call."
	replyPrefix    = "qq.reply."
	runnerPrefix   = "qq.runner."
	peerPrefix     = "qq.peer."
	alivePrefix    = "qq.alive."
	discoverPrefix = "qq.discover."
	eventPrefix    = "qq.event."
	nodesSubject   = "qq.nodes"
	runningSubject = "qq.running"
)

// The last tokens of reply, runner and peer subjects.
const (
	kindResult = "result"
	kindPermit = "permit"
	kindReturn = "return"
	kindLarge  = "large"
	kindLost   = "lost"
	kindEcho   = "echo"
	kindGrant  = "grant"
	kindCancel = "cancel"
	kindPark   = "park"
	kindParked = "parked"
	kindCheck  = "check"
	kindAside  = "aside"
	kindAnswer = "answer"

	kindBid      = "bid"
	kindCall     = "call"
	kindDiscover = "discover"

	kindConversation = "conversation"
)

// DefaultPool serves the servers that name no other.
const DefaultPool = "default"

// ValidToken reports whether s can stand as one part of a subject or of a consumer's name,
// as pool names and ids must: 1 to 64 ASCII letters, digits, hyphens or underscores.
func ValidToken(s string) bool {
	for _, c := range []byte(s) {
		if (c < 'a' || c > 'z') && (c < 'A' || c > 'Z') && (c < '0' || c > '9') && c != '-' && c != '_' {
			return false
		}
	}
	return s != "" && len(s) <= 64
}

// newRunnerID returns "<pool>.<id>", so that NATS permissions can keep a runner to its pool's signals.
func newRunnerID(pool string) string { return pool + "." + newID() }

func poolOf(runner string) string {
	pool, _, _ := strings.Cut(runner, ".")
	return pool
}

// validSender reports whether id can be a caller's or a runner's.
func validSender(id string) bool {
	first, second, isRunner := strings.Cut(id, ".")
	return ValidToken(first) && (!isRunner || ValidToken(second))
}

func callSubject(call Call) (subject string, ok bool) {
	ok = ValidToken(call.Pool) && ValidToken(call.TenantID) && ValidToken(call.ServerID)
	return callPrefix + call.Pool + "." + call.TenantID + "." + call.ServerID, ok
}

func replySubject(caller, kind string) string { return replyPrefix + caller + "." + kind }

func runnerSubject(runner, kind string) string { return runnerPrefix + runner + "." + kind }

func peerSubject(runner, kind string) string { return peerPrefix + runner + "." + kind }

func allPeersSubject(pool string) string { return peerPrefix + pool + ".all" }

func partsSubject(runner string, call callKey) string {
	return runnerSubject(runner, "part."+call.caller+"."+strconv.FormatUint(call.id, 10))
}

func partsInbox(call callKey) string {
	return replySubject(call.caller, "part."+strconv.FormatUint(call.id, 10))
}

func leftSubject(pool string) string { return runnerPrefix + pool + ".all.left" }

func conversationSubject(pool string) string { return runnerPrefix + pool + ".any." + kindConversation }

// UsageSubject is where a process reports the use of call quotas.
func UsageSubject(process string) string { return "qq.usage." + process }

// FinishedSubject is where the end of a ticket's call is announced.
func FinishedSubject(ticketKey string) string { return "qq.finished." + ticketKey }

// OutletSubject is where an api replica hears from the others.
func OutletSubject(replica string) string { return "qq.outlet." + replica }

// DialInSubjects are those of the dial-in server with this id.
type DialInSubjects string

func (s DialInSubjects) subject(rest string) string { return "qq.dialin." + string(s) + "." + rest }

// Who reaches every socket.
func (s DialInSubjects) Who() string { return s.subject("who") }

// Socket reaches one socket by its id, or a large result by its request's.
func (s DialInSubjects) Socket(id string) string { return s.subject("socket." + id) }

// Changed says that sockets or their tools have changed.
func (s DialInSubjects) Changed() string { return s.subject("changed") }

// Progress carries the progress of calls.
func (s DialInSubjects) Progress() string { return s.subject("progress") }

func lastToken(subject string) string { return subject[strings.LastIndexByte(subject, '.')+1:] }
