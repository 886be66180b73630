import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.URI;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.HashMap;
import java.util.Map;
import java.util.Properties;
import java.util.UUID;
import org.apache.avro.Schema;
import org.apache.avro.generic.GenericDatumReader;
import org.apache.avro.io.BinaryDecoder;
import org.apache.avro.io.DecoderFactory;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.kstream.Consumed;
import org.apache.kafka.streams.kstream.Produced;

/** Copies a topic of Confluent-framed Avro to another as JSON, on one stream thread. */
public final class AvroToJson {
  private static final int FRAME_BYTES = 5;

  private final String registry;
  private final Map<Integer, GenericDatumReader<Object>> readers = new HashMap<>();
  private BinaryDecoder decoder;
  private Object datum;

  private AvroToJson(String registry) {
    this.registry = registry;
  }

  /** Takes the brokers, the registry's URL, the topic to read and the topic to write. */
  public static void main(String[] arguments) {
    var settings = new Properties();
    settings.put("application.id", UUID.randomUUID().toString());
    settings.put("bootstrap.servers", arguments[0]);
    settings.put("state.dir", "streams-state");
    settings.put("producer.compression.type", "lz4");
    settings.put("producer.batch.size", 256 * 1024);
    var job = new AvroToJson(arguments[1]);
    var topology = new StreamsBuilder();
    topology.stream(arguments[2], Consumed.with(Serdes.ByteArray(), Serdes.ByteArray()))
        .mapValues(job::toJson)
        .to(arguments[3], Produced.with(Serdes.ByteArray(), Serdes.ByteArray()));
    new KafkaStreams(topology.build(), settings).start();
  }

  private byte[] toJson(byte[] value) {
    var reader = readers.computeIfAbsent(ByteBuffer.wrap(value).getInt(1), this::fetchReader);
    int length = value.length - FRAME_BYTES;
    decoder = DecoderFactory.get().binaryDecoder(value, FRAME_BYTES, length, decoder);
    try {
      datum = reader.read(datum, decoder);
    } catch (IOException error) {
      throw new UncheckedIOException(error);
    }
    return datum.toString().getBytes(StandardCharsets.UTF_8);
  }

  private GenericDatumReader<Object> fetchReader(int id) {
    try (var reply = URI.create(registry + "/schemas/ids/" + id).toURL().openStream()) {
      String schema = new ObjectMapper().readTree(reply).get("schema").asText();
      return new GenericDatumReader<>(new Schema.Parser().parse(schema));
    } catch (IOException error) {
      throw new UncheckedIOException(error);
    }
  }
}
