package payment

import "context"

// Charging reports whether the installation has a provider, whatever this process was given.
func (s *Store) Charging(ctx context.Context) (bool, error) {
	all, err := choices(ctx, s.DB)
	return len(all) > 0 && all[0].Name != None, err
}
