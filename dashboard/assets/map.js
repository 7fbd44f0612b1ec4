// Dots and lines on a map or a plane. Leaflet takes a string for HTML, so all text reaches it as a node.
import { leaflet as L } from "nicegui-leaflet";

const MOST_LABELS = 30;
const text = (words) => Object.assign(document.createElement("span"), { textContent: words });

export default {
  template: `
    <div class="map" :data-dots="count">
      <div ref="canvas" @pointerdown="following = false" @wheel.passive="following = false"></div>
      <button v-if="count && !following" @click="following = true; fit()">Show all</button>
      <div v-if="!count" class="empty">{{ empty }}</div>
    </div>`,
  props: { content: String, tiles: Object, empty: String },
  emits: ["open"],
  data: () => ({ count: 0, following: true }),
  watch: { content: "draw" },
  mounted() {
    this.draw();
    this.resizing = new ResizeObserver(() => this.map?.invalidateSize() && this.fit());
    this.resizing.observe(this.$el);
  },
  unmounted() {
    this.resizing.disconnect();
    this.map?.remove();
  },
  methods: {
    start(plane) {
      this.map?.remove();
      const zooms = plane ? { crs: L.CRS.Simple, minZoom: -16, maxZoom: 2 } : { minZoom: 1, maxZoom: 18 };
      this.map = L.map(this.$refs.canvas, { ...zooms, preferCanvas: true, zoomSnap: 0.25, fadeAnimation: false });
      this.map.setView([0, 0], 1).attributionControl.setPrefix(false);
      if (this.tiles && !plane) L.tileLayer(this.tiles.url, { attribution: text(this.tiles.credit).innerHTML }).addTo(this.map);
      else L.gridLayer({ ...zooms, tileSize: 64, className: "squares" }).addTo(this.map);
      L.control.scale({ imperial: false }).addTo(this.map);
      this.lines = L.polyline([], { color: "#2563eb", weight: 3, opacity: 0.55, interactive: false }).addTo(this.map);
      this.dots = new Map();
      this.following = true;
    },
    draw() {
      if (!this.content) return;
      const { plane, subject, dots, lines } = JSON.parse(this.content);
      const permanent = dots.length <= MOST_LABELS && !subject;
      if (this.showing !== `${plane} ${subject}`) this.start(plane);
      this.showing = `${plane} ${subject}`;
      const old = this.dots;
      this.dots = new Map();
      for (const [id, place, color, label, key] of dots) {
        const dot = old.get(id) ?? this.newDot(place);
        old.delete(id);
        this.dots.set(id, Object.assign(dot, { key }));
        const radius = dots.length > 300 ? 3.5 : 7;
        if (!dot.getLatLng().equals(place)) dot.setLatLng(place);
        if (dot.options.fillColor !== color || dot.getRadius() !== radius) dot.setStyle({ fillColor: color, radius, weight: radius / 4 });
        if (label && dot.getTooltip()?.options.permanent !== permanent)
          dot.unbindTooltip().bindTooltip(text(label), { permanent, direction: "right", offset: [4, 0] });
      }
      old.forEach((dot) => dot.remove());
      this.lines.setLatLngs(lines);
      this.count = dots.length;
      this.bounds = L.latLngBounds([...dots.map((dot) => dot[1]), ...lines.flat()]);
      if (this.count && !this.map.getBounds().pad(-0.03).contains(this.bounds)) this.fit();
      else if (this.count && this.map.getBoundsZoom(this.bounds) > this.map.getZoom() + 2) this.fit();
    },
    newDot(place) {
      const dot = L.circleMarker(place, { color: "white", fillOpacity: 1 }).addTo(this.map);
      return dot.on("click", () => dot.key && this.$emit("open", dot.key));
    },
    fit() {
      if (this.following && this.count)
        this.map.fitBounds(this.bounds.pad(0.1), { animate: false, maxZoom: this.map.getMaxZoom() - 2 });
    },
  },
};
