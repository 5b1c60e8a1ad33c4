"use strict";

// Elements and canvases. Text from a profile only ever becomes a text node or an attribute.

const byId = (id) => document.getElementById(id);
const clamp = (value, least, most) => Math.max(least, Math.min(value, most));

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

function element(tag, attributes, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

const span = (style, ...children) => element("span", { class: style }, ...children);

function svgElement(tag, attributes, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

// Clears a canvas, and gives what drawing needs. Lengths are in CSS pixels, on any screen.
function beginDrawing(canvas) {
  const { clientWidth: width, clientHeight: height } = canvas;
  const style = getComputedStyle(canvas);
  const pen = canvas.getContext("2d");
  const known = {};

  canvas.width = Math.round(width * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.textBaseline = "middle";
  return { pen, width, height, theme: (name) => (known[name] ??= style.getPropertyValue(`--${name}`)) };
}

// ACTIONS has a function for each key's name. Keys pressed in the node's children are theirs.
function onKeys(node, actions) {
  node.addEventListener("keydown", (event) => {
    if (event.target !== node || event.altKey || event.ctrlKey || event.metaKey) return;
    if (!Object.hasOwn(actions, event.key)) return;
    event.preventDefault();
    actions[event.key]();
  });
}

// Scrolls as little as shows HEIGHT pixels from TOP on.
function reveal(scroller, top, height) {
  scroller.scrollTop = clamp(scroller.scrollTop, top + height - scroller.clientHeight, top);
}
