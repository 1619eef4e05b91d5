package servers

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/goccy/go-yaml"
)

// composeKafka is the broker that compose.yaml describes. Tests start theirs
// from it, which checks those settings where there is no Docker engine.
type composeKafka struct {
	version, clusterID string
	properties         map[string]string
}

func readComposeKafka() (composeKafka, error) {
	text, err := readComposeFile()
	if err != nil {
		return composeKafka{}, err
	}
	var file struct {
		Services struct {
			Kafka struct {
				Image       string            `yaml:"image"`
				Environment map[string]string `yaml:"environment"`
			} `yaml:"kafka"`
		} `yaml:"services"`
	}
	if err := yaml.Unmarshal(text, &file); err != nil {
		return composeKafka{}, fmt.Errorf("compose.yaml: %w", err)
	}
	service := file.Services.Kafka
	_, version, _ := strings.Cut(service.Image, ":")
	kafka := composeKafka{version: version, clusterID: service.Environment["CLUSTER_ID"], properties: map[string]string{}}

	// The apache/kafka image's own rule. Its *_OPTS variables are for the JVM.
	spell := strings.NewReplacer("___", "-", "__", "_", "_", ".")
	for variable, value := range service.Environment {
		if name, ok := strings.CutPrefix(variable, "KAFKA_"); ok && !strings.HasSuffix(variable, "_OPTS") {
			kafka.properties[spell.Replace(strings.ToLower(name))] = value
		}
	}
	// It makes up for compose.yaml's lack of replicas, and matters only when the machine loses power.
	delete(kafka.properties, "log.flush.interval.messages")
	return kafka, nil
}

// readComposeFile looks above this source file, then above the working folder,
// since a build with -trimpath does not know where its source is.
func readComposeFile() ([]byte, error) {
	_, source, _, _ := runtime.Caller(0)
	working, _ := os.Getwd()
	for _, dir := range []string{filepath.Dir(source), working} {
		for ; filepath.IsAbs(dir) && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
			if text, err := os.ReadFile(filepath.Join(dir, "compose.yaml")); err == nil {
				return text, nil
			}
		}
	}
	return nil, errors.New("found no compose.yaml; run this inside the repository")
}
