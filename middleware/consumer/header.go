package consumer

import (
	"maps"
	"slices"

	"github.com/ThreeDotsLabs/watermill/message"
)

// Header is a record's header in a form that survives JSON: names and values
// may hold any bytes.
type Header struct {
	Name  []byte `json:"name"`
	Value []byte `json:"value"`
}

// HeaderList returns the metadata sorted by name.
func HeaderList(metadata message.Metadata) []Header {
	list := make([]Header, 0, len(metadata))
	for _, name := range slices.Sorted(maps.Keys(metadata)) {
		list = append(list, Header{[]byte(name), []byte(metadata[name])})
	}
	return list
}

// HeaderMap undoes HeaderList.
func HeaderMap(list []Header) message.Metadata {
	metadata := make(message.Metadata, len(list))
	for _, h := range list {
		metadata[string(h.Name)] = string(h.Value)
	}
	return metadata
}
