// A list of alerts. It holds still under the pointer, so that a click lands on the alert it was meant for.
export default {
  template: `
    <ul class="feed" @pointerenter="held = rows.length ? rows : null" @pointerleave="held = null">
      <li v-for="row in shown" :key="row.id" :style="{ '--color': row.color }">
        <button class="about" @click="$emit('open', row.id)">
          <span><b>{{ row.what }}</b> {{ row.measure }} <i v-if="row.note">{{ row.note }}</i></span>
          <small>{{ row.time }} · {{ row.who }}</small>
        </button>
        <template v-if="row.review">
          <button class="judge" @click="judge(row, true)">Confirm</button>
          <button class="judge" @click="judge(row, false)">Dismiss</button>
        </template>
        <small v-else>{{ row.verdict }}</small>
      </li>
      <li v-if="!shown.length" class="empty">{{ empty }}</li>
    </ul>`,
  props: { content: String, empty: String },
  emits: ["open", "judge"],
  data: () => ({ held: null }),
  computed: {
    rows() {
      return JSON.parse(this.content ?? "[]");
    },
    shown() {
      return this.held?.map((row) => this.rows.find(({ id }) => id === row.id) ?? row) ?? this.rows;
    },
  },
  methods: {
    judge(row, drowsy) {
      this.$emit("judge", { id: row.id, drowsy });
      this.held = null;
    },
  },
};
