// An app that has the generated clients. It reads one request as JSON, and prints what it found.

import java.io.File
import java.io.InputStream
import java.time.LocalDateTime
import java.time.ZoneId
import nighttrain.*
import org.json.JSONArray
import org.json.JSONObject

fun main() {
    val request = JSONObject(System.`in`.reader().readText())
    val found = when (request.getString("do")) {
        "update" -> update(request)
        "predict a table" -> predictTable(request)
        "predict an image" -> predictImage(request)
        else -> chooseDevices(request)
    }
    println(JSONObject(found))
}

fun update(request: JSONObject): Map<String, Any?> {
    val cache = File(request.getString("cache"))
    val updater = ChurnUpdater(request.getString("site"), cache, request.getString("device"), request.release())
    val changes = runCatching { listOf(updater.update(), updater.update()) }
    val model = updater.model!!
    val answers = request.rows().map {
        val prediction = model.predict(
            age = it.number("age"),
            plan = it.opt("plan") as? String,
            signedUp = it.moment("signed_up", ChurnModel.timeZone),
            spend = it.number("spend"),
        )
        prediction.probabilities[model.classes.indexOf("yes")]
    }
    val error = changes.exceptionOrNull()?.toString()
    return mapOf("version" to updater.version, "answers" to answers, "changes" to changes.getOrNull(), "error" to error)
}

fun predictTable(request: JSONObject): Map<String, Any?> = TableModel.load(request.release()).use { model ->
    val answers = request.rows().map {
        val signedUp = it.moment("signed_up", TableModel.timeZone)
        model.predict(it.number("age"), it.opt("plan") as? String, signedUp, it.number("spend")).probabilities
    }
    mapOf("classes" to model.classes, "answers" to answers)
}

fun predictImage(request: JSONObject): Map<String, Any?> = PhotosModel.load(request.release()).use { model ->
    val pixels = File(request.getString("pixels")).readBytes()
    val error = runCatching { model.predict(image = pixels.copyOf(5)) }.exceptionOrNull()?.message
    mapOf("answer" to model.predict(image = pixels).probabilities, "error" to error)
}

fun chooseDevices(request: JSONObject): Map<String, Any?> {
    val ids = request.getJSONArray("ids").items().map { it as String }
    return listOf(10, 50).associate { percent -> "$percent" to ids.filter { ChurnUpdater.takesRollout(it, 2, percent) } }
}

/** Nothing calls this. It compiles only if the other clients have these names and types. */
fun useTheOthers(detector: DetectorModel, generator: GeneratorModel, wide: WideModel) {
    val found = detector.predict(image = ByteArray(0))
    val box: Triple<Int, Int, Float> = Triple(found.count, found.classes[0], found.boxes[3])
    val picture: ByteArray = generator.predict(className = "cat", noise = FloatArray(0)).picture
    val value: Float = wide.predict(WideInputs(image = ByteArray(0)).apply { column599 = java.time.Instant.EPOCH }).prediction
    println(listOf(box, picture, value))
}

fun JSONArray.items() = List(length(), ::get)

fun JSONObject.rows() = getJSONArray("rows").items().map { it as JSONObject }

fun JSONObject.release(): (String) -> InputStream = { name -> File(getString("release"), name).inputStream() }

fun JSONObject.number(name: String) = (opt(name) as? Number)?.toFloat()

fun JSONObject.moment(name: String, zone: ZoneId) =
    (opt(name) as? String)?.let { LocalDateTime.parse(it).atZone(zone).toInstant() }
