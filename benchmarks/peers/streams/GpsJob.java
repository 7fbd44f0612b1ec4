import com.fasterxml.jackson.databind.ObjectReader;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.DoubleBuffer;
import java.util.function.Consumer;

/** The job of gps.py. */
class GpsJob implements Core.Job {
  record Fix(String vehicle_id, String driver_id, String trip_id, long ts_ms, double lat, double lon) {}

  record Alert(
      String id, String kind, String phase, double value,
      String vehicle_id, String driver_id, String trip_id, long ts_ms, double lat, double lon) {}

  static final ObjectReader FIX = Core.JSON.readerFor(Fix.class);
  static final double DEGREE_M = Math.toRadians(6_371_008.8), G = 9.80665;
  static final double RELEASE_SHARE = 0.83, RELEASE_MS = 2000;
  static final String[] KINDS = {"harsh_acceleration", "harsh_brake", "harsh_corner"};
  static final double[] LIMITS_MPS2 = {0.37 * G, 0.38 * G, 0.38 * G};
  // Places in the state. SPEEDS and LATERALS hold two steps, and the last three a number for each kind.
  static final int FIXES = 0, TS_MS = 1, LAT = 2, LON = 3, HEADING = 4, SPEEDS = 5, LATERALS = 7, SPEED = 9;
  static final int ACCELERATION = 10, JERK = 11, START_MS = 12, HIGH_MS = 15, PEAK = 18, SIZE = 21;

  public int stateBytes() {
    return SIZE * Double.BYTES;
  }

  public void step(ByteBuffer bytes, byte[] value, Consumer<byte[]> results) throws IOException {
    Fix fix = FIX.readValue(value);
    DoubleBuffer state = bytes.asDoubleBuffer();
    double seconds = (fix.ts_ms - state.get(TS_MS)) / 1000;
    double north = (fix.lat - state.get(LAT)) * DEGREE_M;
    double east = (fix.lon - state.get(LON)) * DEGREE_M * Math.cos(Math.toRadians((fix.lat + state.get(LAT)) / 2));
    double heading = Math.atan2(north, east), stepSpeed = Math.sqrt(east * east + north * north) / seconds;
    double turn = Math.IEEEremainder(heading - state.get(HEADING), 2 * Math.PI);
    double lateral = median(state, LATERALS, turn / seconds * (stepSpeed + state.get(SPEEDS + 1)) / 2);
    double speed = median(state, SPEEDS, stepSpeed), acceleration = (speed - state.get(SPEED)) / seconds;

    state.put(FIXES, state.get(FIXES) + 1).put(TS_MS, fix.ts_ms).put(LAT, fix.lat).put(LON, fix.lon);
    state.put(JERK, (acceleration - state.get(ACCELERATION)) / seconds);
    state.put(HEADING, heading).put(SPEED, speed).put(ACCELERATION, acceleration);
    if (state.get(FIXES) < 5) return;

    double[] watched = {acceleration, -acceleration, Math.abs(lateral)};
    for (int k = 0; k < KINDS.length; k++) {
      long startMs = (long) state.get(START_MS + k);
      if (startMs == 0) {
        if (watched[k] < LIMITS_MPS2[k]) continue;
        state.put(START_MS + k, fix.ts_ms).put(HIGH_MS + k, fix.ts_ms).put(PEAK + k, watched[k]);
        results.accept(alert(fix, KINDS[k], "start", fix.ts_ms, watched[k]));
      } else if (watched[k] >= LIMITS_MPS2[k] * RELEASE_SHARE) {
        state.put(HIGH_MS + k, fix.ts_ms).put(PEAK + k, Math.max(state.get(PEAK + k), watched[k]));
      } else if (fix.ts_ms - state.get(HIGH_MS + k) >= RELEASE_MS) {
        state.put(START_MS + k, 0);
        results.accept(alert(fix, KINDS[k], "end", startMs, state.get(PEAK + k)));
      }
    }
  }

  /** The median of a step's value and the two before it, which it then joins. */
  static double median(DoubleBuffer state, int at, double value) {
    double a = state.get(at), b = state.get(at + 1);
    state.put(at, b).put(at + 1, value);
    return Math.max(Math.min(a, b), Math.min(Math.max(a, b), value));
  }

  static byte[] alert(Fix fix, String kind, String phase, long startMs, double value) throws IOException {
    String id = fix.vehicle_id + "/" + kind + "/" + startMs + "/" + phase;
    return Core.JSON.writeValueAsBytes(
        new Alert(id, kind, phase, value, fix.vehicle_id, fix.driver_id, fix.trip_id, fix.ts_ms, fix.lat, fix.lon));
  }
}
