package console

import (
	"net/url"
	"strings"

	"sluice/app/api"
	"sluice/handlers/audit"
)

type auditPage struct {
	*visit
	api.Page[audit.Event]
}

func loadAudit(v *visit) any {
	query := v.filters("actor", "action", "subject", "cursor")
	query.Set("limit", pageSize)
	return auditPage{v, get[api.Page[audit.Event]](v, "/audit", v.withPeriod(query))}
}

// subjectURL leads to the subject's own page, or else to its events.
func subjectURL(subject string) string {
	kind, id, _ := strings.Cut(subject, ":")
	if folder, ok := map[string]string{"order": "orders", "rules": "rules", "dead-letter": "dead-letters", "wallet": "wallets"}[kind]; ok {
		return "/console/" + folder + "/" + url.PathEscape(id)
	}
	return withQuery("/console/audit", url.Values{"subject": {subject}})
}
