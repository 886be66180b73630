import com.amazonaws.services.schemaregistry.serializers.json.JsonDataWithSchema;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.google.protobuf.DescriptorProtos.FileDescriptorProto;
import com.google.protobuf.DescriptorProtos.FileDescriptorSet;
import com.google.protobuf.Descriptors.Descriptor;
import com.google.protobuf.Descriptors.FileDescriptor;
import com.google.protobuf.DynamicMessage;
import com.google.protobuf.util.JsonFormat;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.nio.charset.StandardCharsets;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.Map;
import org.apache.avro.Schema;
import org.apache.avro.generic.GenericDatumReader;
import org.apache.avro.io.DecoderFactory;
import org.apache.kafka.common.header.internals.RecordHeaders;
import org.apache.kafka.common.serialization.Serializer;

/** Runs Apicurio's and AWS Glue's own Kafka serializers. */
public class Serialize {
  private static final ObjectMapper JSON = new ObjectMapper();

  /** Takes a request on each line of input, and gives an answer on each line of output. */
  public static void main(String[] arguments) throws Exception {
    java.util.logging.LogManager.getLogManager().reset();
    var answers = System.out;
    System.setOut(System.err);
    var requests = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    for (String line; (line = requests.readLine()) != null; ) {
      Object answer;
      try {
        answer = serialize(JSON.readTree(line));
      } catch (Exception | LinkageError error) {
        var trace = new StringWriter();
        error.printStackTrace(new PrintWriter(trace));
        answer = Map.of("error", trace.toString());
      }
      answers.println(JSON.writeValueAsString(answer));
    }
    System.exit(0);
  }

  @SuppressWarnings("unchecked")
  private static Object serialize(JsonNode request) throws Exception {
    var type = Class.forName(request.get("serializer").asText());
    var serializer = (Serializer<Object>) type.getConstructor().newInstance();
    var settings = JSON.convertValue(request.get("settings"), Map.class);
    serializer.configure(settings, request.get("isKey").asBoolean());
    var headers = new RecordHeaders();
    byte[] bytes = serializer.serialize(request.get("topic").asText(), headers, datum(request));
    var added = new LinkedHashMap<String, byte[]>();
    headers.forEach(header -> added.put(header.key(), header.value()));
    return Map.of("bytes", bytes, "headers", added);
  }

  private static Object datum(JsonNode request) throws Exception {
    String value = request.get("value").toString();
    if (request.has("avro")) {
      var schema = new Schema.Parser().parse(request.get("avro").toString());
      var decoder = DecoderFactory.get().jsonDecoder(schema, value);
      return new GenericDatumReader<>(schema).read(null, decoder);
    }
    if (request.has("protobuf")) {
      var type = message(request.get("protobuf").binaryValue(), request.get("message").asText());
      var message = DynamicMessage.newBuilder(type);
      JsonFormat.parser().merge(value, message);
      return message.build();
    }
    // Glue takes a JSON Schema with each record, and Apicurio finds it in the registry.
    if (request.has("jsonSchema")) {
      return JsonDataWithSchema.builder(request.get("jsonSchema").toString(), value).build();
    }
    return request.get("value");
  }

  /** A message of the set's last file, by its name within the package. */
  private static Descriptor message(byte[] descriptors, String name) throws Exception {
    var built = new HashMap<String, FileDescriptor>();
    FileDescriptor last = null;
    for (FileDescriptorProto file : FileDescriptorSet.parseFrom(descriptors).getFileList()) {
      var imports =
          file.getDependencyList().stream().map(built::get).toArray(FileDescriptor[]::new);
      built.put(file.getName(), last = FileDescriptor.buildFrom(file, imports));
    }
    Descriptor found = null;
    for (String part : name.split("\\.")) {
      found = found == null ? last.findMessageTypeByName(part) : found.findNestedTypeByName(part);
    }
    return found;
  }
}
