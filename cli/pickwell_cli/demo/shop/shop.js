// The shop's own behaviour: categories, the detail view and favourites. Lists and events are the tracker's.
const $ = (selector) => document.querySelector(selector);
const all = (selector, root = document) => [...root.querySelectorAll(selector)];

const favourites = new Map(JSON.parse(localStorage.getItem("shop.favourites")));
// By element, since one item can stand in two lists with a different source and score.
const items = new WeakMap();
const itemOf = (element) => items.get(element.closest("[data-pw-item]"));
const nameOf = (item) => item.title || item.item_id;
const priceOf = (item) => item.price?.toLocaleString($("#grid").lang, { style: "currency", currency: "EUR" }) ?? "";

function setUrl(element, attribute, text) {
  const url = text && URL.parse(text, document.baseURI);
  if (/^https?:/.test(url)) element.setAttribute(attribute, url);
  else element.removeAttribute(attribute);
}

function showCategory() {
  const links = all("nav a"), wanted = new URLSearchParams(location.search).get("category");
  const current = links.find((link) => link.dataset.category == wanted) ?? links[0];
  for (const link of links) link.ariaCurrent = link == current ? "page" : null;
  $("#category").textContent = current.textContent;
  Object.assign($("#grid").dataset, { pwAttribute: current.dataset.category, pwFill: "rankings?limit=10" });
}

function showShopper() {
  const { value, dataset } = $("#shopper").selectedOptions[0];
  for (const list of all(".cards, .summary .title")) list.lang = dataset.locale;
  $("#basis").textContent = value ? "From what you and shoppers like you have bought" : "Popular choices, until you shop as someone";
  window.pickwell?.identify(value);
}

function showHearts() {
  for (const heart of all("[data-pw-item] .heart")) {
    const item = itemOf(heart);
    heart.ariaPressed = favourites.has(item.item_id);
    heart.ariaLabel = `Favourite: ${nameOf(item)}`;
  }
  $("#favourite-count").textContent = favourites.size;
}

function showFavourites() {
  const template = $("#saved template");
  $("#saved").replaceChildren(template);
  for (const item of favourites.values()) {
    const card = template.content.firstElementChild.cloneNode(true);
    card.dataset.pwItem = item.item_id;
    items.set(card, item);
    card.querySelector(".title").textContent = nameOf(item);
    card.querySelector(".price").textContent = priceOf(item);
    setUrl(card.querySelector("a"), "href", item.url);
    setUrl(card.querySelector("img"), "src", item.image_url);
    $("#saved").append(card);
  }
  $("#no-favourites").hidden = favourites.size > 0;
  showHearts();
  $("#favourites").showModal();
}

function toggleFavourite(item) {
  if (!favourites.delete(item.item_id)) favourites.set(item.item_id, item);
  localStorage.setItem("shop.favourites", JSON.stringify([...favourites]));
  showHearts();
}

function showDetail(item) {
  $("#product").dataset.pwItem = $(".summary").dataset.pwItem = item.item_id;
  items.set($(".summary"), item);
  $("#related").dataset.pwFill = "related?limit=4";
  $("#detail-title").textContent = nameOf(item);
  $("#detail-price").textContent = priceOf(item);
  $("#detail-reason").textContent = `Pickwell listed this with source “${item.source}” and score ${item.score.toFixed(3)}.`;
  setUrl($("#detail-picture"), "src", item.image_url);
  setUrl($("#store"), "href", item.url);
  showHearts();
  $("#favourites").close();
  $("#detail").showModal();
  $("#detail .close").focus();
}

document.addEventListener("pickwell:list", ({ target: list, detail: answer }) => {
  list.closest("section")?.querySelector(".trouble").toggleAttribute("hidden", Boolean(answer.items));
  if (!answer.items) return;
  const newCards = all(".card", list).filter((card) => !items.has(card));
  answer.items.forEach((item, index) => {
    items.set(newCards[index], item);
    newCards[index].classList.toggle("exploring", list.id == "grid" && item.source == "explore");
  });
  if (list.id == "grid") {
    if (document.activeElement == $("#more")) newCards[0]?.querySelector("a").focus();
    $("#more").hidden = !answer.cursor;
  }
  showHearts();
});

document.addEventListener("click", (event) => {
  const control = event.target.closest("a, button, dialog");
  if (!control || event.ctrlKey || event.metaKey || event.shiftKey) return;
  if (control.matches("nav a")) {
    event.preventDefault();
    history.pushState(null, "", control.href);
    showCategory();
  } else if (control.matches(".open")) {
    event.preventDefault();
    showDetail(itemOf(control));
  } else if (control.matches(".heart")) toggleFavourite(itemOf(control));
  // Only the backdrop is the dialog itself: its content fills it.
  else if (control.matches(".close") || event.target.matches("dialog")) control.closest("dialog").close();
});

// The button, the backdrop and Escape all end here, so this is the one place to report a deselect.
$("#detail").addEventListener("close", () => window.pickwell?.track("deselect", $("#product")));
$("#more").addEventListener("click", () => pickwell.more($("#grid")));
$("#show-favourites").addEventListener("click", showFavourites);
$("#shopper").addEventListener("change", showShopper);
addEventListener("popstate", showCategory);
// A browser restores the chosen shopper after scripts have run.
addEventListener("pageshow", showShopper);

// A content blocker may have stopped the tracker, which fills every list.
$(".trouble").hidden = Boolean(window.pickwell);
showShopper();
showCategory();
showHearts();
