// Loaded before the page is drawn, so that it never flashes.
const themed = document.documentElement;
const isDark = () => (themed.dataset.theme === "auto" ? matchMedia("(prefers-color-scheme: dark)").matches : themed.dataset.theme === "dark");

themed.dataset.theme = localStorage.getItem("theme") ?? "auto";
themed.classList.toggle("dark-mode", isDark()); // for the API reference, whose styles are Swagger UI's

document.addEventListener("click", ({ target }) => {
  if (target.closest("[data-switch-theme]")) localStorage.setItem("theme", (themed.dataset.theme = isDark() ? "light" : "dark"));
});

// The server reads and shows times in the zone that this names.
document.cookie = `berth_zone=${Intl.DateTimeFormat().resolvedOptions().timeZone}; path=/; max-age=31536000; samesite=lax`;
