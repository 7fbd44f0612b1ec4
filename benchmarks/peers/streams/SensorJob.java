import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.databind.JsonNode;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.FloatBuffer;
import java.util.HashMap;
import java.util.Map;
import java.util.function.Consumer;

/** The job of sensors.py. The state is the open second, then the lows and highs of five seconds in a ring. */
class SensorJob implements Core.Job {
  record Alertness(String id, String vehicle_id, String driver_id, String trip_id, long ts_ms, double p_drowsy) {}

  static final int CHANNELS = 30, WINDOW_S = 5, BLOCK = 2 * CHANNELS;
  private final Map<String, Integer> places = new HashMap<>();
  private final double[] weights;
  private final double intercept;
  private final boolean framed;
  // The message in hand. There is one stream thread.
  private final float[] sample = new float[CHANNELS];
  private String vehicleId, driverId, tripId;
  private long second;

  SensorJob(JsonNode plan) {
    weights = Core.JSON.convertValue(plan.get("weights"), double[].class);
    intercept = plan.get("intercept").asDouble();
    framed = plan.get("kind").asText().equals("frames");
    for (int c = 0; c < CHANNELS; c++) places.put(String.format("ch%02d", c), c);
  }

  public int stateBytes() {
    return Long.BYTES + WINDOW_S * BLOCK * Float.BYTES;
  }

  public void step(ByteBuffer state, byte[] value, Consumer<byte[]> results) throws IOException {
    long open = state.getLong();
    FloatBuffer ring = state.asFloatBuffer();
    ByteBuffer frame = ByteBuffer.wrap(value).order(ByteOrder.LITTLE_ENDIAN);
    parse(value, framed ? 8 : 0, framed ? frame.getInt(4) : value.length);
    if (open == 0) for (int s = 0; s < WINDOW_S; s++) clear(ring, s);
    if (second > open) {
      if (!framed && open != 0) results.accept(score(ring, open));
      clear(ring, second);
      state.putLong(0, second);
    }
    if (framed) {
      for (FloatBuffer rows = frame.position(8 + frame.getInt(4)).asFloatBuffer(); rows.hasRemaining(); ) {
        rows.get(sample);
        add(ring);
      }
      results.accept(score(ring, second));
    } else {
      add(ring);
    }
  }

  private void parse(byte[] value, int from, int length) throws IOException {
    try (JsonParser parser = Core.JSON.getFactory().createParser(value, from, length)) {
      parser.nextToken();
      for (String name; (name = parser.nextFieldName()) != null; ) {
        parser.nextToken();
        switch (name) {
          case "vehicle_id" -> vehicleId = parser.getText();
          case "driver_id" -> driverId = parser.getText();
          case "trip_id" -> tripId = parser.getText();
          case "ts_ms" -> second = parser.getLongValue() / 1000;
          case "channels" -> {
            if (framed) parser.skipChildren();
            else for (String channel; (channel = parser.nextFieldName()) != null; ) {
              parser.nextToken();
              sample[places.get(channel)] = parser.getFloatValue();
            }
          }
          default -> parser.skipChildren();
        }
      }
    }
  }

  private static void clear(FloatBuffer ring, long second) {
    int block = (int) (second % WINDOW_S) * BLOCK;
    for (int c = 0; c < CHANNELS; c++) ring.put(block + c, Float.MAX_VALUE).put(block + CHANNELS + c, -Float.MAX_VALUE);
  }

  private void add(FloatBuffer ring) {
    for (int c = 0, low = (int) (second % WINDOW_S) * BLOCK; c < CHANNELS; c++, low++) {
      ring.put(low, Math.min(ring.get(low), sample[c]));
      ring.put(low + CHANNELS, Math.max(ring.get(low + CHANNELS), sample[c]));
    }
  }

  private byte[] score(FloatBuffer ring, long closed) throws IOException {
    double margin = intercept;
    for (int c = 0; c < CHANNELS; c++) {
      float low = Float.MAX_VALUE, high = -Float.MAX_VALUE;
      for (int at = c; at < WINDOW_S * BLOCK; at += BLOCK) {
        low = Math.min(low, ring.get(at));
        high = Math.max(high, ring.get(at + CHANNELS));
      }
      margin += weights[c] * low + weights[CHANNELS + c] * high + weights[2 * CHANNELS + c] * (high - low);
    }
    long endMs = (closed + 1) * 1000;
    return Core.JSON.writeValueAsBytes(
        new Alertness(vehicleId + "/" + endMs, vehicleId, driverId, tripId, endMs, 1 / (1 + Math.exp(-margin))));
  }
}
