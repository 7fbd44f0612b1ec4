import { echarts } from "index.js";

const PLAY_STEPS = 150;

// Each line's points are x, y and seconds. Show them up to the slider's time, with a dot at the head.
function addPlayback(player, chart, series) {
  const [button, slider, clock] = player.children;
  let timer;
  const show = () => {
    const now = slider.valueAsNumber;
    clock.value = `${Math.floor(now / 60)}:${String(now % 60).padStart(2, "0")}`;
    const lines = series.map(({ data }) => ({ data: data.filter((point) => point[2] <= now) }));
    const heads = lines.filter(({ data }, i) => data.length < series[i].data.length).map(({ data }) => data.at(-1));
    chart.setOption({ series: [...lines, { type: "scatter", data: heads, symbolSize: 6, color: "#0f172a", silent: true }] });
  };
  const pause = () => {
    timer = clearInterval(timer);
    button.textContent = "Play";
  };
  const step = () => {
    slider.valueAsNumber += Math.ceil(slider.max / PLAY_STEPS);
    show();
    if (slider.value === slider.max) pause();
  };
  button.onclick = () => {
    if (timer) return pause();
    if (slider.value === slider.max) slider.value = 0;
    timer = setInterval(step, 100);
    button.textContent = "Pause";
  };
  slider.oninput = show;
  show();
}

for (const element of document.querySelectorAll(".chart")) {
  const options = JSON.parse(element.nextElementSibling.textContent);
  const chart = echarts.init(element);
  chart.setOption(options);
  new ResizeObserver(() => chart.resize()).observe(element);
  const player = element.parentElement.querySelector(".player");
  if (player) addPlayback(player, chart, options.series);
}
