package audit

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
)

// WatchRebuilds has the database note each epoch that begins with new windows.
// The others begin with a change to the lists, which excuses no count.
func (s Servers) WatchRebuilds(ctx context.Context) error {
	db, err := pgx.Connect(ctx, s.DatabaseURL)
	if err != nil {
		return err
	}
	defer db.Close(ctx)
	_, err = db.Exec(ctx, `
		CREATE SCHEMA auditor;
		CREATE TABLE auditor.rebuilds (epoch bigint NOT NULL);
		CREATE FUNCTION auditor.note_rebuild() RETURNS trigger LANGUAGE plpgsql AS
			'BEGIN INSERT INTO auditor.rebuilds VALUES (NEW.epoch); RETURN NULL; END';
		CREATE TRIGGER note_rebuild AFTER UPDATE ON scoring_state
			FOR EACH ROW WHEN (NEW.keyspace <> OLD.keyspace) EXECUTE FUNCTION auditor.note_rebuild()`)
	return err
}

// Witness records the generation of the windows under which each row was scored, since a restore loses that.
type Witness struct {
	generations map[scoring]int64
	next        int64 // above every generation of the databases that are gone
}

type scoring struct {
	id string
	at time.Time
}

// BeforeRestore reads a database that is about to be lost.
func (w *Witness) BeforeRestore(ctx context.Context, s Servers) error {
	var e Evidence
	if err := s.readTables(ctx, &e); err != nil {
		return err
	}
	w.AddEvidence(&e)
	w.generations = make(map[scoring]int64, len(e.Rows))
	for _, row := range e.Rows {
		w.generations[scoring{row.ID, row.ScoredAt.UTC()}] = row.Generation
		w.next = max(w.next, row.Generation+1)
	}
	return nil
}

// AddEvidence renumbers the rows' generations, so that they continue across a restore.
func (w *Witness) AddEvidence(e *Evidence) {
	for _, row := range e.Rows {
		if generation, seen := w.generations[scoring{row.ID, row.ScoredAt.UTC()}]; seen {
			row.Generation = generation
		} else {
			row.Generation += w.next
		}
	}
}
