package console

import (
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"sluice/app/api"
	"sluice/handlers/audit"
)

type auditPage struct {
	*pageRequest
	api.Page[audit.Event]
}

func loadAudit(v *pageRequest) any {
	query := v.filters("actor", "action", "subject", "cursor")
	query.Set("limit", pageSize)
	return auditPage{v, get[api.Page[audit.Event]](v, "/audit", v.withPeriod(query))}
}

// fact is one member of an event's detail.
type fact struct{ Name, Value string }

// Facts lists the members of an event's detail, without those that repeat the event's id and time.
func (auditPage) Facts(e audit.Event) (all []fact) {
	var members map[string]jsontext.Value
	if json.Unmarshal(e.Detail, &members) != nil {
		return []fact{{"detail", string(e.Detail)}}
	}
	for _, name := range slices.Sorted(maps.Keys(members)) {
		var text string
		if json.Unmarshal(members[name], &text) != nil {
			text = string(members[name])
		}
		if name != "id" && name != "at" && text != "" {
			all = append(all, fact{name, text})
		}
	}
	return all
}

// subjectURL leads to the subject's own page, or else to its events.
func subjectURL(subject string) string {
	kind, id, _ := strings.Cut(subject, ":")
	folders := map[string]string{"order": "orders", "rules": "rules", "dead-letter": "dead-letters", "wallet": "wallets"}
	if folder, ok := folders[kind]; ok {
		return "/console/" + folder + "/" + url.PathEscape(id)
	}
	return withQuery("/console/audit", url.Values{"subject": {subject}})
}
