// A large page carries the chart library compressed. Charts that are asked for early wait for it.
(() => {
  const bytes = Uint8Array.from(atob(document.getElementById("packed-charts").text), (letter) => letter.charCodeAt(0));
  const unpacked = new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).text();
  const ready = unpacked.then((text) => {
    delete window.vegaEmbed;
    document.head.append(Object.assign(document.createElement("script"), { text }));
  });
  window.vegaEmbed = (...given) => ready.then(() => window.vegaEmbed(...given));
})();
