package console_test

import (
	"testing"

	v1 "queqiao/pkg/gen/queqiao/v1"
)

func TestSchedulesAreAddedAndDeleted(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	v := s.owner("ann@example.com")
	id := v.addEndpoint(&v1.Endpoint{Name: "bear", Options: &v1.EndpointOptions{TimeZone: "Asia/Tokyo"}})
	page := "/endpoints/" + id + "/schedules"
	v.open(page).shows("Nothing is scheduled", "no tool to schedule")

	v.bind(id, v.addServer(&v1.Server{Name: "home", Url: "https://home.example/mcp"}))
	v.open(page).form("Schedule it").set("at", "half past seven").send().refuses("at", "is not a time")
	v.open(page).form("Schedule it").set("at", "7:30").set("arguments_json", "[1]").send().refuses("arguments_json", "JSON object")
	v.open(page).form("Schedule it").set("at", "周一 7：30").set("repeat", "3").set("arguments_json", `{"room":"hall"}`).send()
	v.open(page).shows("Every week", "07:30:00", "Asia/Tokyo", "hall", "Not due yet").form("Delete").send()
	v.open(page).shows("Nothing is scheduled")
}
