import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.StreamReadFeature;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.util.Properties;
import java.util.function.Consumer;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.Topology;
import org.apache.kafka.streams.processor.api.ContextualProcessor;
import org.apache.kafka.streams.processor.api.ProcessorContext;
import org.apache.kafka.streams.processor.api.Record;
import org.apache.kafka.streams.state.KeyValueStore;
import org.apache.kafka.streams.state.Stores;

/** Kafka Streams: the Processor API, a cached in-memory store with a changelog, exactly once. */
public class Core extends ContextualProcessor<String, byte[], String, byte[]> {
  static final ObjectMapper JSON =
      new ObjectMapper(JsonFactory.builder().enable(StreamReadFeature.USE_FAST_DOUBLE_PARSER).build());

  /** A vehicle's state is a fixed number of bytes, read and written where they lie. */
  interface Job {
    int stateBytes();

    void step(ByteBuffer state, byte[] value, Consumer<byte[]> results) throws IOException;
  }

  private final Job job;
  private KeyValueStore<String, byte[]> states;

  Core(Job job) {
    this.job = job;
  }

  @Override
  public void init(ProcessorContext<String, byte[]> context) {
    super.init(context);
    states = context.getStateStore("states");
  }

  @Override
  public void process(Record<String, byte[]> record) {
    byte[] stored = states.get(record.key());
    byte[] state = stored == null ? new byte[job.stateBytes()] : stored.clone();
    try {
      job.step(ByteBuffer.wrap(state), record.value(), result -> context().forward(record.withValue(result)));
    } catch (IOException error) {
      throw new UncheckedIOException(error);
    }
    states.put(record.key(), state);
  }

  public static void main(String[] args) throws IOException {
    JsonNode plan = JSON.readTree(System.getenv("BENCH_PLAN"));
    Job job = plan.get("kind").asText().equals("gps") ? new GpsJob() : new SensorJob(plan);
    var store =
        Stores.keyValueStoreBuilder(Stores.inMemoryKeyValueStore("states"), Serdes.String(), Serdes.ByteArray());
    Topology topology =
        new Topology()
            .addSource("in", plan.get("source").asText())
            .addProcessor("job", () -> new Core(job), "in")
            .addStateStore(store.withCachingEnabled(), "job")
            .addSink("out", plan.get("sink").asText(), "job");

    Properties settings = new Properties();
    settings.put("application.id", plan.get("name").asText());
    settings.put("bootstrap.servers", plan.get("broker").asText());
    settings.put("state.dir", plan.get("folder").asText());
    settings.put("default.key.serde", Serdes.StringSerde.class);
    settings.put("default.value.serde", Serdes.ByteArraySerde.class);
    settings.put("processing.guarantee", "exactly_once_v2");
    settings.put("commit.interval.ms", plan.get("checkpoint_s").asInt() * 1000);
    settings.put("statestore.cache.max.bytes", 256 << 20);
    settings.put("producer.transaction.timeout.ms", 60_000);
    settings.put("producer.batch.size", 256 << 10);
    new KafkaStreams(topology, settings).start();
  }
}
