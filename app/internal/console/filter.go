package console

import (
	"maps"

	"sluice/handlers/order"
)

// typedParameters are those into which a person may type a card number.
var typedParameters = []string{"q", "value", "subject"}

// filter takes a form that narrows a page. Such forms are posted, because an address ends up in the browser's
// history and in proxies' logs. The filter moves to the address, unless it holds a card number.
func filter(v *pageRequest) (redirect, error) {
	v.query, v.r.PostForm = maps.Clone(v.r.PostForm), nil
	v.query.Del("do")
	if v.cardParameter() != "" {
		return redirect{}, nil
	}
	return redirect{to: v.With()}, nil
}

// cardParameter returns the name of the parameter that holds a card number, if one does.
func (v *pageRequest) cardParameter() string {
	for _, name := range typedParameters {
		if _, isCard := order.CardDigits(v.query.Get(name)); isCard {
			return name
		}
	}
	return ""
}
