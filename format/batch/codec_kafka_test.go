//go:build kafka

package batch_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"kafsck/testdata/kafka"
)

const javaDecoder = `
import java.nio.ByteBuffer;
import java.nio.file.*;
import org.apache.kafka.common.record.internal.MemoryRecords;
import org.apache.kafka.common.utils.internals.BufferSupplier;

class Decode {
    public static void main(String[] paths) throws Exception {
        for (String path : paths) {
            var batch = MemoryRecords.readableRecords(ByteBuffer.wrap(Files.readAllBytes(Path.of(path)))).batches().iterator().next();
            try (var records = batch.streamingIterator(BufferSupplier.create())) {
                records.forEachRemaining(record -> {});
                System.out.println(path + " true");
            } catch (RuntimeException e) {
                System.out.println(path + " false");
            }
        }
    }
}`

func TestJavaAgreesOnOddStreams(t *testing.T) {
	dir := t.TempDir()
	save := func(name string, content []byte) string {
		path := filepath.Join(dir, name)
		if err := os.WriteFile(path, content, 0o644); err != nil {
			t.Fatal(err)
		}
		return path
	}
	var paths []string
	for _, odd := range oddStreams(t) {
		paths = append(paths, save(odd.name, odd.batch()))
	}
	got := kafka.Run(t, save("Decode.java", []byte(javaDecoder)), paths...)
	for _, odd := range oddStreams(t) {
		if !strings.Contains(got.Stdout, fmt.Sprintln(filepath.Join(dir, odd.name), odd.decodes)) {
			t.Errorf("%s: Java's answer is not %t: %+v", odd.name, odd.decodes, got)
		}
	}
}
